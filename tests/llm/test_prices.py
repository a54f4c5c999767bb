from datetime import UTC, datetime

import genai_prices
import pytest

from ram.llm.catalog import load
from ram.llm.prices import PriceList

FILE = {
    "providers": {
        "deepseek": {"endpoint": "https://api.deepseek.com"},
        "openai": {"endpoint": "https://api.openai.com/v1"},
        "router": {"endpoint": "https://openrouter.ai/api/v1"},
    },
    "models": {
        "deepseek-flash": {"provider": "deepseek"},
        "gpt-5.5": {"provider": "openai"},
        "unheard-of": {"provider": "openai"},
        "routed": {"provider": "router"},
        "priced": {
            "provider": "openai",
            "id": "gpt-5.5",
            "window": 9000,
            "price": {"input": 1, "output": 2, "cached": 0, "cache_write": 4},
        },
    },
}
RAW = {"prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 400}}


@pytest.fixture
def specs(configure):
    return load(configure(FILE)).models


async def test_listed_prices_follow_the_size_and_the_hour_and_are_kept_on_disk(specs, tmp_path):
    await PriceList(tmp_path).refresh(specs.values())
    prices = PriceList(tmp_path)
    for spec in (specs["deepseek-flash"], specs["gpt-5.5"]):
        for hour in range(24):
            at = datetime.now(UTC).replace(hour=hour, minute=15)
            for tokens in (1000, 272_000, 272_001, 900_000):
                listed = genai_prices.calc_price(
                    genai_prices.Usage(input_tokens=tokens),
                    spec.id,
                    provider_api_url=spec.provider.endpoint,
                    genai_request_timestamp=at,
                )
                cost = prices.price(spec, tokens, at).input * tokens / 1e6
                assert cost == pytest.approx(float(listed.total_price))
        assert prices.window(spec) == listed.model.context_window
        assert prices.usage(spec, RAW).cost > 0
    assert (prices.window(specs["unheard-of"]), prices.usage(specs["unheard-of"], RAW).cost) == (None, None)


async def test_configured_figures_win_and_a_damaged_cache_is_replaced(specs, tmp_path):
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache" / "model-prices.json").write_text('{"day": "20')
    prices = PriceList(tmp_path)
    await prices.refresh(specs.values())
    raw = RAW | {"prompt_tokens_details": {"cached_tokens": 400, "cache_write_tokens": 100}}
    assert prices.usage(specs["priced"], raw).cost == pytest.approx((500 + 0 + 400 + 200) / 1e6)
    assert prices.window(specs["priced"]) == 9000
    assert PriceList(tmp_path).price(specs["gpt-5.5"])


def test_what_openrouter_billed_is_the_cost(specs, tmp_path):
    assert PriceList(tmp_path).usage(specs["routed"], RAW | {"cost": 0.5}).cost == 0.5
