"""Sizes in powers of 1,000, as the engine and the settings count them. Django's filter doesn't."""

from django import template
from django.template.defaultfilters import pluralize

from engine import show_size

register = template.Library()


@register.filter
def size(count: int | None) -> str:
    if count is None:
        return ""
    return show_size(count) if count >= 1000 else f"{count} byte{pluralize(count)}"
