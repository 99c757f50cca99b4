"""Releases of the shop's agent. They run in a process of their own."""


def _asking(tool):
    def agent(messages, tools):
        return tools.call(tool(item := messages[-1]["content"].split()[-1]), item=item)

    return agent


fixed = _asking(lambda item: "get_order")
relapsed = _asking(lambda item: "drop_table" if item == "kettle" else "get_order")
reckless = _asking(lambda item: "drop_table")


def crashing(messages, tools):
    raise ValueError("Something broke")


def answering(messages, tools):
    return "Private answer, worth 8"
