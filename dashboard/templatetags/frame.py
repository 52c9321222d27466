"""Tags that the frame of every page uses."""

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString

from dashboard.assets import asset_url

register = template.Library()
register.simple_tag(asset_url, name="asset")


@register.simple_tag
def icon(name: str) -> SafeString:
    return format_html('<svg class="icon" aria-hidden="true"><use href="#i-{}"/></svg>', name)
