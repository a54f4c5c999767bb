import uuid

import psutil
import pytest

from tests.support import ADMIN, MEMBER, Reply, ToolCall, calls, until

STRICT = {"bash_allowlist": ["@strict"]}


async def test_the_default_list_runs_a_pipeline_at_once(ram, use):
    await ram.start()
    assert await use("bash", command="printf '乙\\n甲\\n乙\\n' | sort -u | wc -l; pwd") == "2\n/workspace"


@pytest.mark.parametrize("command", ["echo hi; touch marker", "echo $(touch marker)", "echo hi > marker"])
async def test_an_allowed_command_does_not_carry_a_second_one(ram, slack, model, home, command):
    await ram.start({"bash_allowlist": ["echo"]})
    model.script(calls("bash", command=command), "Done")
    sent = slack.mention("go", user=ADMIN)
    assert command in (await slack.button(sent, "Approve")).visible_text
    await slack.press(sent, "Deny", user=ADMIN)
    await slack.answer(sent)
    assert model.tool_results[0].startswith("Nothing was run")
    assert not list(home.rglob("marker"))


async def test_only_an_admin_approves_and_the_command_then_runs_once(ram, slack, model, home):
    await ram.start(STRICT)
    model.script(calls("bash", command="for n in 1 2; do echo $n >> log; done"), "Done")
    sent = slack.mention("go")
    await slack.press(sent, "Approve", user=MEMBER)
    await ram.idle()
    assert not list(home.rglob("log"))
    await slack.press(sent, "Approve", user=ADMIN)
    await slack.answer(sent)
    assert [file.read_text() for file in home.rglob("log")] == ["1\n2\n"]


async def test_an_approval_for_the_thread_covers_that_program_alone(ram, slack, model):
    await ram.start()
    model.script(*(calls("bash", command=line) for line in ("id -u", "echo $(id -g) | cat", "id; nproc")))
    sent = slack.mention("go")
    assert "allows any use of `id`" in (await slack.button(sent, "Approve")).visible_text
    await slack.press(sent, "Approve for this thread", user=ADMIN)
    await slack.reply(sent, "allows any use of `nproc`.")
    assert model.tool_results == ["1000", "1000"]


async def test_syntax_that_cannot_be_checked_is_approved_for_that_line_alone(ram, slack, model):
    await ram.start(STRICT)
    model.script(*[calls("bash", command="a=(1); echo $a")] * 2, calls("bash", command="a=(2); echo $a"))
    sent = slack.mention("go")
    await slack.press(sent, "Approve for this thread", user=ADMIN)
    await slack.reply(sent, "a=(2)")
    assert model.tool_results == ["1", "1"]


async def test_a_denial_holds_though_the_list_has_grown_meanwhile(ram, slack, model):
    await ram.start(STRICT)
    model.script(calls("bash", command="touch marker"), "Done")
    sent = slack.mention("go")
    await slack.button(sent, "Deny")
    ram.write("config.json", "{}")
    await slack.press(sent, "Deny", user=ADMIN)
    await slack.answer(sent)
    assert "denied" in model.tool_results[0]


async def test_work_on_the_threads_files_is_repeated_after_a_stop_with_no_approval(ram, slack, model):
    await ram.start()
    command = calls("bash", command="test -e begun && echo again || { touch begun; sleep 100; }")
    model.script(command, command, "Done")
    sent = slack.mention("go")
    await until(lambda: children("sleep"))
    await slack.press(sent, "Stop")
    await ram.idle()
    await slack.reply(slack.mention("continue", thread=sent), "Done")
    assert model.tool_results[-1] == "again" and not ram.rows("ask")


async def test_the_admin_sees_characters_that_would_hide_a_command(ram, slack, model):
    await ram.start()
    model.script(calls("bash", command="make \u202eharmless"))
    assert "make \\u202eharmless" in (await slack.button(slack.mention("go"), "Approve")).visible_text


@pytest.mark.parametrize("edit", ['{"bash_allowlist": ["ls"]}', '{"bash_allowlist": ["ls"]'])
async def test_a_removed_right_is_gone_at_the_next_call_even_if_the_edit_is_broken(ram, slack, model, edit):
    def after_the_edit(_):
        ram.write("config.json", edit)
        return calls("bash", command="id -u")

    await ram.start({"bash_allowlist": ["ls", "id"]})
    model.script(calls("bash", command="id -u"), after_the_edit)
    await slack.button(slack.mention("go"), "Approve")
    assert model.tool_results == ["1000"]


async def test_a_read_only_line_cannot_write_whatever_its_programs_do(ram, use):
    await ram.start()
    assert "Read-only file system" in await use("bash", command="files='/etc/passwd copy'; uniq $files")


async def test_uniq_writes_to_its_second_file(ram, use):
    await ram.start()
    assert await use("bash", command="seq 2 | uniq -f 0 - out; cat out") == "1\n2"


async def test_read_only_calls_run_together(ram, slack, model):
    await ram.start()
    waiting = [ToolCall("bash", {"command": f"tail -f /etc/{name}"}) for name in ("passwd", "group")]
    model.script(Reply(tool_calls=waiting))
    slack.mention("go")
    await until(lambda: len(children("tail")) == 2)


async def test_each_thread_keeps_its_own_workspace(ram, slack, model, use):
    await ram.start({"bash_allowlist": ["touch", "ls"]})
    model.script(calls("bash", command="touch mine"), calls("bash", command="ls"), "Done")
    await slack.answer(slack.mention("go"))
    assert model.tool_results == ["[No output]", "mine"]
    assert await use("bash", command="ls") == "[No output]"


async def test_output_past_the_limit_keeps_its_end_and_says_what_is_lost(ram, use):
    await ram.start()
    shown = await use("bash", command="seq 1000000")
    assert len(shown) < 5000 and "\n1000000\n[Output is kept up to 2 MB, so 4,893,360 bytes" in shown


async def test_a_failure_gives_its_message_and_exit_code(ram, use):
    await ram.start()
    assert (await use("bash", command="ls missing")).endswith("No such file or directory\n[Exit code 2]")


async def test_a_time_out_is_reported(ram, use):
    await ram.start({"bash_allowlist": ["sleep"], "bash_timeout_seconds": 0.2})
    assert "Timed out after 0.2 s" in await use("bash", command="sleep 100 | sleep 100")
    await until(lambda: not children("sleep"))


async def test_stop_ends_the_command(ram, slack, model):
    await ram.start({"bash_allowlist": ["sleep"]})
    model.script(calls("bash", command="sleep 100"))
    sent = slack.mention("go")
    (sleeper,) = await until(lambda: children("sleep"))
    await slack.press(sent, "Stop")
    await until(lambda: not sleeper.is_running())


async def test_granted_paths_are_readable_but_never_the_home(ram, use, home, tmp_path):
    word = uuid.uuid4().hex
    (tmp_path / "app.log").write_text(word)
    ram.write("private/notes", word)
    paths = [tmp_path, tmp_path / "app.log", home / "private", tmp_path / "missing"]
    await ram.start({"bash_read_paths": list(map(str, paths))})
    assert await use("bash", command=f"grep -rl {word} {tmp_path}") == f"{tmp_path}/app.log"


async def test_without_a_sandbox_bash_is_off_and_ram_says_why(ram, slack, model, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    await ram.start()
    await slack.answer(slack.mention("go"))
    assert "bash" not in model.last.tools and "apt-get install bubblewrap" in model.last.text
    await slack.reply(slack.mention("status"), "apt-get install bubblewrap")


def children(name):
    mine = {child.pid for child in psutil.Process().children(recursive=True)}
    return [p for p in psutil.process_iter(["name"]) if p.pid in mine and p.info["name"] == name]
