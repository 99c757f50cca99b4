from django import template

from certification.staff import desk

register = template.Library()
register.simple_tag(desk.trays)
register.simple_tag(desk.arrange)
