from importlib import import_module

from django.contrib.admin import apps


class AdminConfig(apps.AdminConfig):
    default_site = "mrweb.operation.site.Site"

    def ready(self) -> None:
        super().ready()
        import_module("mrweb.operation.dashboard")
