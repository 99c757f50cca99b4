from django import template
from django.contrib.admin.views.main import ChangeList

from certification.staff import desk
from certification.staff.tables import Table, table_of

register = template.Library()
register.simple_tag(desk.trays)
register.simple_tag(desk.arrange)


@register.filter
def table(changelist: ChangeList) -> Table:
    return table_of(changelist.model)
