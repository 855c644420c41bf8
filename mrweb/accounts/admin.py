from typing import Any

from django.contrib import admin, messages
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.models import Group
from django.db.models import QuerySet
from django.http import HttpRequest

from mrweb.accounts.models import SignInAttempt, SignInLink, Token, User

admin.site.unregister(Group)  # roles take their place


@admin.register(User)
class UserAdmin(auth_admin.UserAdmin):  # type: ignore[type-arg]
    list_display = ["username", "role", "is_superuser", "last_login"]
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
            messages.info(request, f"{user}: {request.build_absolute_uri(SignInLink.issue(user))}")


class _MadeElsewhere:
    """Rows that an admin may look at and delete, but not write."""

    list_display_links: Any = None

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False


@admin.register(Token)
class TokenAdmin(_MadeElsewhere, admin.ModelAdmin[Token]):
    list_display = ["name", "user", "created_at", "used_at"]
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
