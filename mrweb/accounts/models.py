import hashlib
import secrets
from datetime import datetime, timedelta
from typing import Any, Self

from django.contrib.auth import SESSION_KEY
from django.contrib.auth.models import AbstractUser
from django.contrib.sessions.models import Session
from django.db import models, transaction
from django.urls import reverse
from django.utils import timezone


class Role(models.IntegerChoices):
    VIEWER = 1, "Viewer"
    EDITOR = 2, "Editor"
    CODER = 3, "Editor who may write code"


class User(AbstractUser):
    role = models.PositiveSmallIntegerField(
        choices=Role,
        default=Role.VIEWER,
        help_text="Code can use every secret. With the sandbox off, it has an admin's power.",
    )

    @transaction.atomic
    def save(self, *args: Any, **kwargs: Any) -> None:
        """A new password lifts the limit on guesses. No way in outlives deactivation."""
        stored = User.objects.filter(pk=self.pk).values("is_active", "password").first()
        super().save(*args, **kwargs)
        if stored and stored["password"] != self.password:
            SignInAttempt.objects.filter(username=self.username).delete()
        if stored and stored["is_active"] != self.is_active:
            self.tokens.all().delete()
            SignInLink.objects.filter(user=self).delete()
            for session in Session.objects.filter(expire_date__gt=timezone.now()):
                if session.get_decoded().get(SESSION_KEY) == str(self.pk):
                    session.delete()

    @classmethod
    def admins(cls) -> models.QuerySet["User"]:
        """Those who can manage people."""
        return User.objects.filter(is_active=True, is_staff=True, is_superuser=True).order_by("pk")

    def has_role(self, role: Role) -> bool:
        return self.is_active and (self.is_superuser or self.role >= role)

    @property
    def can_edit(self) -> bool:
        return self.has_role(Role.EDITOR)

    @property
    def can_code(self) -> bool:
        return self.has_role(Role.CODER)


def digest(secret: str) -> str:
    """Secrets are 256 random bits, so a fast hash is as safe as a slow one."""
    return hashlib.sha256(secret.encode()).hexdigest()


class Token(models.Model):
    """A personal key to the API. Only its hash is stored."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)
    used_at = models.DateTimeField(null=True, editable=False)
    expires_at = models.DateTimeField(null=True, editable=False)
    read_only = models.BooleanField("read-only", default=False)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.name

    @classmethod
    def issue(
        cls, user: User, name: str, *, expires_at: datetime | None = None, read_only: bool = False
    ) -> str:
        secret = f"mrw_{secrets.token_urlsafe(32)}"
        cls.objects.create(
            user=user, name=name, digest=digest(secret), expires_at=expires_at, read_only=read_only
        )
        return secret

    @classmethod
    def find(cls, secret: str) -> Self | None:
        found = cls.objects.filter(digest=digest(secret), user__is_active=True)
        return found.exclude(expires_at__lte=timezone.now()).select_related("user").first()

    @property
    def expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()

    def note_use(self) -> None:
        now = timezone.now()
        # A script that polls would otherwise turn every read into a write.
        if self.used_at is None or now - self.used_at > timedelta(minutes=1):
            Token.objects.filter(pk=self.pk).update(used_at=now)


class SignInLink(models.Model):
    """Signs its user in once. A user has at most one."""

    LIFETIME = timedelta(hours=24)

    user = models.OneToOneField(User, models.CASCADE)
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(auto_now=True)

    def __str__(self) -> str:
        return f"Sign-in link of {self.user}"

    @classmethod
    def issue(cls, user: User) -> str:
        """Returns the link's path."""
        secret = secrets.token_urlsafe(32)
        cls.objects.update_or_create(user=user, defaults={"digest": digest(secret)})
        return reverse("accounts:link", args=[secret])

    @classmethod
    def find(cls, secret: str) -> Self | None:
        fresh = cls.objects.filter(
            digest=digest(secret),
            created_at__gt=timezone.now() - cls.LIFETIME,
            user__is_active=True,
        )
        return fresh.select_related("user").first()

    def spend(self) -> bool:
        """Of two requests with the same link, only one deletes its row."""
        return bool(SignInLink.objects.filter(digest=self.digest).delete()[0])


class SignInAttempt(models.Model):
    """A password that was tried and not accepted. Rows outlive restarts and need no Redis."""

    username = models.CharField(max_length=150, db_index=True)
    address = models.CharField(max_length=64, db_index=True)
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)

    class Meta:
        verbose_name = "failed sign-in"

    def __str__(self) -> str:
        return f"{self.username} from {self.address}"
