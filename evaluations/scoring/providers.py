"""The one module that speaks to LiteLLM, which it imports on first use (seconds, and 200 MB).

`acompletion` spends several milliseconds of CPU on a call, most of a large run's time. So for
OpenAI and compatible endpoints LiteLLM builds the request and we post it ourselves; contract
tests hold that request to the one `acompletion` sends. Other providers go through `acompletion`.
"""

import gc
import os
from functools import cache, reduce
from typing import Any
from urllib.parse import urlsplit
lazy from urllib.request import getproxies, proxy_bypass

lazy import aiohttp

from evaluations.scoring import catalogue
from evaluations.scoring.specs import JudgeSpec
from evaluations.work.http import Response, post_json, redacted

_OPENAI_API = "https://api.openai.com/v1"

type Messages = list[dict[str, Any]]


class Misconfigured(Exception):
    pass


@cache
def library() -> Any:
    # Otherwise it reads .env files and fetches tables from the internet.
    os.environ.update(
        LITELLM_MODE="PRODUCTION", LITELLM_OFFLINE_MODE="true", LITELLM_LOCAL_MODEL_COST_MAP="True"
    )
    import litellm

    # The environment can switch these on, and each silently changes the instrument.
    litellm.drop_params = litellm.modify_params = False
    litellm.route_all_chat_openai_to_responses = False
    litellm.suppress_debug_info = True  # it prints to standard output
    return litellm


@cache
def warm_up() -> None:
    _openai_config("gpt-4o")
    # Its modules live for good, and walking them would slow every full garbage collection.
    gc.freeze()


@cache
def _openai_config(model: str) -> Any:
    litellm = library()
    manager = litellm.utils.ProviderConfigManager
    return manager.get_provider_chat_config(model, litellm.LlmProviders.OPENAI)


def count_tokens(text: str) -> int:
    return len(library().encoding.encode(text, disallowed_special=()))


def _is_proxied(url: str) -> bool:
    """LiteLLM follows HTTPS_PROXY and NO_PROXY, which the direct path does not."""
    scheme, host, *_ = urlsplit(url)
    return scheme == "https" and scheme in getproxies() and not proxy_bypass(host)


class Line:
    """The way to one judge, with everything but the messages settled."""

    def __init__(
        self, judge: JudgeSpec, response_format: Any, key: str | None, timeout: float
    ) -> None:
        litellm = library()
        self._judge, self._timeout = judge, timeout
        # With no key, LiteLLM would send the provider's own to whatever host the judge names.
        self._key = key or ("none" if "api_base" in judge.endpoint else None)
        self._options = dict(judge.sampling)
        if response_format:
            self._options["response_format"] = response_format
        try:
            litellm.get_llm_provider(judge.model, api_base=judge.endpoint.get("api_base"))
            sent = litellm.get_optional_params(
                model=judge.model_name, custom_llm_provider=judge.provider, **self._options
            )
        except Exception as error:
            raise Misconfigured(getattr(error, "message", str(error))) from error
        # As the provider will receive them, after LiteLLM's translation.
        self.parameters: dict[str, Any] = {
            name: value for name, value in sent.items() if name not in ("extra_body", "stream")
        }
        self._is_direct = (
            judge.provider == "openai"
            and catalogue.speaks_chat(judge.model)
            and not _is_proxied(judge.endpoint.get("api_base", _OPENAI_API))
        )

    async def send(self, http: aiohttp.ClientSession, messages: Messages) -> Response:
        if self._is_direct:
            return await self._post(http, messages)
        return await self.send_by_acompletion(messages)

    async def send_by_acompletion(self, messages: Messages) -> Response:
        try:
            completion = await library().acompletion(
                model=self._judge.model,
                messages=messages,
                api_key=self._key,
                timeout=self._timeout,
                max_retries=0,
                **self._judge.endpoint,
                **self._options,
            )
        except Exception as error:  # its exceptions share no base class of their own
            headers = getattr(error, "litellm_response_headers", None) or {}
            # Given no key, LiteLLM finds one in the environment, and does not say which.
            found = (key for name, key in os.environ.items() if name.endswith(("_KEY", "_TOKEN")))
            words = reduce(redacted, [self._key, *found], f"{type(error).__name__}: {error}")
            return Response(getattr(error, "status_code", 0), words, headers.get("retry-after"))
        return Response(200, completion.model_dump(warnings=False))

    async def _post(self, http: aiohttp.ClientSession, messages: Messages) -> Response:
        config = _openai_config(self._judge.model_name)
        model, base = self._judge.model_name, self._judge.endpoint.get("api_base", _OPENAI_API)
        settings = {"custom_llm_provider": "openai", "api_base": base}
        headers = config.validate_environment({}, model, messages, {}, settings, self._key, base)
        if organisation := base == _OPENAI_API and os.environ.get("OPENAI_ORGANIZATION"):
            headers["OpenAI-Organization"] = organisation
        url = config.get_complete_url(base, self._key, model, {}, settings)
        body = config.transform_request(model, messages, dict(self.parameters), settings, headers)
        return await post_json(http, url, body, headers, timeout=self._timeout, secret=self._key)
