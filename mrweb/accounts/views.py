from django.contrib import messages
from django.contrib.auth import login, logout, update_session_auth_hash
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.contrib.auth.views import LoginView
from django.core.exceptions import NON_FIELD_ERRORS
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.cache import add_never_cache_headers
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from mrweb.accounts import gate
from mrweb.accounts.forms import SignInForm, TokenForm
from mrweb.accounts.models import SignInLink, User, digest

NEW_TOKEN = "mrweb_new_token"


class SignIn(LoginView):
    template_name = "accounts/sign_in.html"
    form_class = SignInForm

    def form_invalid(self, form: SignInForm) -> HttpResponse:  # type: ignore[override]
        response = super().form_invalid(form)
        if form.has_error(NON_FIELD_ERRORS, "too_many"):
            response.status_code = 429
        return response


@login_not_required
@never_cache
@require_http_methods(["GET", "POST"])
def follow_link(request: HttpRequest, secret: str) -> HttpResponse:
    """Only the page's button spends the link, since chats and mail scanners fetch what they see."""
    link = SignInLink.find(secret)
    if link and request.method == "GET":
        return render(request, "accounts/link.html", {"invited": link.user})
    if link and link.spend():
        login(request, link.user)
    elif not request.user.is_authenticated:
        messages.error(request, "That link was already used, or is more than a day old.")
        return redirect("accounts:sign_in")
    return redirect("home")


@gate.needs(gate.Role.VIEWER)
@require_POST
def sign_out(request: HttpRequest) -> HttpResponse:
    logout(request)
    return redirect("accounts:sign_in")


@require_GET
def account(request: HttpRequest) -> HttpResponse:
    return _account_page(request)


@gate.needs(gate.Role.VIEWER)
@require_POST
def change_password(request: HttpRequest) -> HttpResponse:
    form = _password_form(gate.user_of(request), request)
    if not form.is_valid():
        return _account_page(request, password_form=form)
    update_session_auth_hash(request, form.save())
    messages.success(request, "Your password is saved.")
    return redirect("accounts:account")


@gate.needs(gate.Role.VIEWER)
@require_POST
@transaction.atomic
def create_token(request: HttpRequest) -> HttpResponse:
    """Redirects, so that a reload makes nothing. The secret goes by cookie, unstored."""
    form = TokenForm(gate.user_of(request), request.POST)
    if not form.is_valid():
        return _account_page(request, token_form=form)
    response = redirect("accounts:account")
    response.set_cookie(
        NEW_TOKEN,
        form.issue(),
        max_age=60,
        path=response.url,
        secure=request.is_secure(),
        httponly=True,
        samesite="Strict",
    )
    return response


@gate.needs(gate.Role.VIEWER)
@require_POST
def revoke_token(request: HttpRequest, pk: int) -> HttpResponse:
    token = get_object_or_404(gate.user_of(request).tokens, pk=pk)
    token.delete()
    messages.success(request, f"The token {token.name} no longer works.")
    return redirect("accounts:account")


def _password_form(user: User, posted: HttpRequest | None = None) -> "SetPasswordForm[User]":
    """Someone who has only ever used a sign-in link has no old password to give."""
    form_class = PasswordChangeForm if user.has_usable_password() else SetPasswordForm
    form = form_class(user, posted.POST if posted else None)
    for field in form.fields.values():
        field.help_text = ""
        field.widget.attrs.pop("autofocus", None)
    return form


def _account_page(request: HttpRequest, **context: object) -> HttpResponse:
    user = gate.user_of(request)
    blank = {"password_form": _password_form(user), "token_form": TokenForm(user)}
    secret = request.COOKIES.get(NEW_TOKEN, "")
    if user.tokens.filter(digest=digest(secret)).exists():
        context["secret"] = secret
    response = render(
        request, "accounts/account.html", {**blank, "tokens": user.tokens.all(), **context}
    )
    if secret:
        response.delete_cookie(NEW_TOKEN, reverse("accounts:account"))
        add_never_cache_headers(response)
    return response
