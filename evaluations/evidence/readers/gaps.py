"""Why a trace may lack something, and the setting that its operator should change."""

CAPTURE_ON_SPANS = (
    "Log records are not read. Put content on spans: "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY (true sends log records) with "
    "OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental for OpenTelemetry, "
    "TRACELOOP_TRACE_CONTENT=true for OpenLLMetry, or your framework's own setting."
)
NO_CONTENT = f"A model or tool call has no content. {CAPTURE_ON_SPANS}"
REDACTED = (
    "Some content is hidden as __REDACTED__. Set OPENINFERENCE_HIDE_INPUTS, "
    "OPENINFERENCE_HIDE_OUTPUTS and the other OPENINFERENCE_HIDE_ settings to false."
)
DROPPED = (
    "The SDK dropped attributes, so messages may be missing. Raise "
    "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT (128 by default), for example to 10000."
)
CUT = (
    "A list of messages is cut short or is not valid JSON. Unset or raise "
    "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT and OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT."
)
TOO_DEEP = "A span's content is nested too deeply to read. Record it as plain messages."
NO_CALLS = (
    "No span is a model call, a tool call or a retrieval. Instrument the agent with "
    "OpenTelemetry GenAI, OpenInference or OpenLLMetry, and turn content capture on "
    "(OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT)."
)
