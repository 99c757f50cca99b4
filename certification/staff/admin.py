from django.contrib import admin
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.models import User

admin.site.index_template = "staff/index.html"
# The masthead and the front page lead to each job. A list of every table would bury them.
admin.site.enable_nav_sidebar = False
admin.site.unregister(User)


@admin.register(User)
class AccountAdmin(UserAdmin):
    """Adding a reviewer takes one form, where Django's own takes two."""

    add_fieldsets = (
        (None, {"fields": ["username", "email", "password1", "password2"]}),
        ("Role", {"fields": ["is_staff", "groups"]}),
    )
