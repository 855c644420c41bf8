from django.contrib import admin

from mrweb.vault.models import Secret


@admin.register(Secret)
class SecretAdmin(admin.ModelAdmin[Secret]):
    list_display = ["name", "state", "changed_at"]
    list_filter = ["changed_at"]
    search_fields = ["name"]

    @admin.display(description="Value")
    def state(self, secret: Secret) -> str:
        return "Set" if secret.value else "Lost, as the secret key has changed. Enter it again."
