import json


async def test_every_page_opens_on_a_new_installation(get):
    for topic in await get("/api/setup"):
        table = await get(f"/api/setup/{topic['id']}")
        assert table["rows"] or table["when_empty"], topic


async def test_models_are_listed_without_their_keys(home, get):
    providers = {
        "near": {"endpoint": "https://near.example/v1", "api_key": "key-in-the-file"},
        "far": {"endpoint": "https://far.example/v1", "api_key_env": "KEY_THAT_ONLY_THE_BOT_HAS"},
    }
    models = {"quick": {"provider": "near"}, "slow": {"provider": "far"}}
    (home / "models.json").write_text(json.dumps({"providers": providers, "models": models, "deep": "slow"}))
    rows = (await get("/api/setup/models"))["rows"]
    assert [(row["name"], row["used_as"]) for row in rows] == [("quick", ["default"]), ("slow", ["deep"])]
    assert "key-in-the-file" not in str(rows)


async def test_the_context_policy_is_that_of_the_file_and_a_broken_file_is_named(home, get, api):
    (home / "config.json").write_text('{"context": {"images": 9}}')
    rows = {row["key"]: row["value"] for row in (await get("/api/setup/context"))["rows"]}
    assert rows["context.images"] == 9
    (home / "config.json").write_text("{")
    assert "config.json is not valid JSON" in (await api.get("/api/setup/context")).json()["detail"]


async def test_a_summary_is_listed_and_shown_with_its_conversation(ram, slack, model, get, api):
    await ram.start(files={"models.json": {"models": {model.name: {"window": 8000}}}})
    model.default = "The gist."
    root = slack.mention("start " + "word " * 700)
    for turn in range(1, 9):
        await slack.answers(root, turn)
        slack.mention("more " + "word " * 700, thread=root)
    await ram.idle()
    [row] = (await get("/api/setup/summaries"))["rows"]
    thread = await get(f"/api/conversations/{row['conversation_id']}")
    assert "The gist." in row["text"]
    assert "The gist." in thread["summary"]
    summarising = ram.rows("llm_call", purpose="summary")[0]
    request = await get(f"/api/runs/{summarising.run_id}/requests/{summarising.id}")
    assert request in [sent.body for sent in model.requests]
    exported = (await api.get(f"/api/runs/{summarising.run_id}/export.md")).text
    assert all(message["content"] in exported for message in request["messages"])
