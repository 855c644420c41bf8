from collections.abc import Iterable
from typing import Any

from django.contrib import admin, messages
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.forms import UserChangeForm
from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest

from mrweb.accounts.models import SignInAttempt, SignInLink, Token, User

admin.site.unregister(Group)  # roles take their place

LAST_ADMIN = "Nobody could manage people after this. Make someone else an admin first."


def _are_the_last_admins(people: Iterable[User]) -> bool:
    """Locks the admins' rows, so that two of them can't each remove the other."""
    with transaction.atomic():
        admins = set(User.admins().select_for_update())
    return bool(admins) and admins <= set(people)


class UserForm(UserChangeForm[User]):
    def clean(self) -> dict[str, Any]:
        stays = all(self.cleaned_data.get(k) for k in ("is_active", "is_staff", "is_superuser"))
        if not stays and _are_the_last_admins([self.instance]):
            raise ValidationError(LAST_ADMIN)
        return super().clean() or {}


@admin.register(User)
class UserAdmin(auth_admin.UserAdmin):  # type: ignore[type-arg]
    form = UserForm
    list_display = ["username", "role", "is_active", "is_staff", "is_superuser", "last_login"]
    list_filter = ["role", "is_staff", "is_superuser", "is_active"]
    filter_horizontal = []
    readonly_fields = ["last_login", "date_joined"]
    fieldsets = [
        (None, {"fields": ["username", "password", "first_name", "last_name", "email"]}),
        ("Rights", {"fields": ["role", "is_active", "is_staff", "is_superuser"]}),
        ("Dates", {"fields": ["last_login", "date_joined"]}),
    ]
    add_fieldsets = (
        (None, {"fields": ("username", "role", "usable_password", "password1", "password2")}),
    )
    actions = ["make_links"]

    @admin.action(description="Make one-time sign-in links", permissions=["change"])
    def make_links(self, request: HttpRequest, users: QuerySet[User]) -> None:
        for user in users:
            if user.is_active:
                link = request.build_absolute_uri(SignInLink.issue(user))
                messages.info(request, f"{user}: {link}")
            else:
                messages.warning(
                    request, f"{user} is inactive, and gets no link. Tick Active first."
                )

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        deleted, counts, rights, protected = super().get_deleted_objects(objs, request)
        return deleted, counts, rights, [LAST_ADMIN] if _are_the_last_admins(objs) else protected


class _MadeElsewhere:
    """Rows that an admin may look at and delete, but not write."""

    list_display_links: Any = None

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False


@admin.register(Token)
class TokenAdmin(_MadeElsewhere, admin.ModelAdmin[Token]):
    list_display = ["name", "user", "read_only", "created_at", "used_at", "expires_at"]
    list_filter = ["user", "used_at"]
    search_fields = ["name", "user__username"]


@admin.register(SignInLink)
class SignInLinkAdmin(_MadeElsewhere, admin.ModelAdmin[SignInLink]):
    list_display = ["user", "created_at"]
    list_filter = ["created_at"]
    search_fields = ["user__username"]


@admin.register(SignInAttempt)
class SignInAttemptAdmin(_MadeElsewhere, admin.ModelAdmin[SignInAttempt]):
    list_display = ["username", "address", "created_at"]
    list_filter = ["created_at"]
    search_fields = ["username", "address"]
