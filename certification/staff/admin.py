from django.contrib import admin

admin.site.index_template = "staff/index.html"
# The masthead and the front page lead to each job. A list of every table would bury them.
admin.site.enable_nav_sidebar = False
