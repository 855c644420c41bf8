from django.contrib.auth.backends import ModelBackend

from mrweb.accounts import gate

_SHARED_APPS = ("datasets", "workflows", "runs")


class RoleBackend(ModelBackend):
    """Gives staff the same rights in the admin as elsewhere; the rest of it is for admins."""

    def has_perm(self, user_obj: gate.Anyone, perm: str, obj: object = None) -> bool:
        app, _, action = perm.partition(".")
        role = gate.Role.VIEWER if action.startswith("view_") else gate.Role.EDITOR
        return app in _SHARED_APPS and gate.allows(user_obj, role)

    def has_module_perms(self, user_obj: gate.Anyone, app_label: str) -> bool:
        return app_label in _SHARED_APPS and gate.allows(user_obj, gate.Role.VIEWER)
