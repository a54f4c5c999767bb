"""Offers the web tools to each run."""

from ram.agent.run import Run
from ram.features.web.config import WebConfig
from ram.features.web.fetch import fetch_tool
from ram.features.web.search import search_tool
from ram.host import Example, Host, Plan
from ram.i18n import N_


async def install(host: Host) -> None:
    fetch, search = fetch_tool(host), search_tool(host)

    async def offer_search(run: Run, plan: Plan) -> None:
        has_key = bool(host.settings.tavily_api_key.get_secret_value())
        if has_key or host.config.get().section(WebConfig).web_search_keyless:
            plan.tools.append(search)

    async def offer_fetch(run: Run, plan: Plan) -> None:
        plan.tools.append(fetch)

    host.add_planner(offer_search, for_public=True)
    host.add_planner(offer_fetch)
    host.examples.append(Example(N_("Look up what is new in the latest Python release"), search.name))
