from django.http import HttpResponse
from django.shortcuts import render

from certification.console.access import MemberRequest, member_page, own_agent


@member_page
def home(request: MemberRequest) -> HttpResponse:
    return render(request, "console/base.html")


@member_page
def dashboard(request: MemberRequest, slug: str) -> HttpResponse:
    return render(request, "console/agent_base.html", {"agent": own_agent(request, slug)})
