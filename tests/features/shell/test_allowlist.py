import shlex
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ram.feature_list import FullConfig
from ram.features.shell.allowlist import NeedsApproval, allowed_line
from ram.features.shell.config import READ_ONLY_COMMANDS


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shell")
    (folder / "a.py").write_text("one\ntwo\n")
    (folder / "b c.py").write_text("三\n")
    return folder


def bash(line, folder):
    env = {"PATH": "/usr/bin:/bin", "HOME": "/home/agent"}
    command = ["bash", "-c", "--", line]
    done = subprocess.run(command, cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True)
    return done.stdout, done.returncode


@pytest.mark.parametrize(
    "line",
    [
        "ls -1 *.py 2>&1 | head -5",
        'grep -rn "one\\|two$" --include=*.py . 2>/dev/null || echo none',
        "cat 'b c.py' b\\ c.py [a]*; wc -l < a.py",
        "find . \\( -name 'a*' -o -name \"*.c\" \\) -type f  # both\necho 你好 ~ HEAD~1 {}",
        "(cd / && pwd); echo a \\\n  b",
        "TZ=Asia/Shanghai date -d @0 +%H",
        "sed -n '2,3p' a.py | sort -rn | uniq -c",
        "uniq -f 0 -cw 9 a.py -",
        "cat <<'E' | tr a-z A-Z\n  a $x `b`\nE\necho done",
        'tr a b <<< "a \\"a\\"" >&1',
        'for f in *.py; do echo "== ${f%.py}"; sed -n 1p "$f"; done | nl',
        'n=$(wc -l < a.py); if [ "$n" -gt 1 ]; then echo $((n * 2)); else echo `pwd`; fi',
        'while IFS= read -r line; do case $line in o*|x) continue;; *) echo "${#line}";; esac; done < a.py',
        "[[ -f a.py && ! a == b* ]] && { echo {1..3} a.{x,y} $'a\\tb'; diff <(echo a) a.py; }",
        'x=1; cat <<A; cat <<-B\n"$x" \\$x $(echo 中)\nA\n\t$x\n\tB',
        "test -f a.py && printf '%s\\n' '$(touch M)' \"\"",
    ],
)
def test_lines_that_models_write_pass_and_mean_the_same(line, folder):
    output = bash(allowed_line(line, READ_ONLY_COMMANDS), folder)
    assert output == bash(line, folder) and output[0]


@pytest.mark.parametrize(
    "line",
    [
        *(f"echo hi{joint}touch M" for joint in (";", "&&", "||", "|", "&", "\n", "\n\\", "\r#;", "\\\n#;")),
        "uniq a.py M",
        "echo $(touch M)",
        'echo "`touch M`"',
        "echo ${x:-`touch M`}",
        "echo <(touch M)",
        "cat <<E\n`touch M`\nE",
        "cat <<'E' && touch M\na\nE",
        "ls \n\\\ntouch M",
        "echo hi > M",
        "echo hi >& M",
        "> M echo hi",
        "PATH=. ls",
        "TZ=UTC touch M",
        "./ls",
        "l*",
        "ls() { touch M; }; ls",
        "echo 'open",
        "echo {1..\U0010ffff}",
        "echo " + "$(echo " * 2000,
        "find . -exec touch M \\;",
        "find . -de''lete",
        "for PATH in .; do ls; done",
        "for f in a; do touch M; done",
        "if true; then touch M; fi",
        "case a in a) touch M;; esac",
        "x=touch; $x M",
        "x=$(touch M)",
        "echo 'a[$(touch M)]' | { read RANDOM; }",
        "x='a[$(touch M)]'; [[ $x -eq 1 ]]",
        "x='a[$(touch M)]'; echo ${x:x}",
        "x='$(touch M)'; echo ${x@P}",
        "[[ a && a[[[ ]]; echo '$(touch M)' ] -eq 1 ]]",
        "echo {Z..a}",
        "echo a &\\\n& echo b",
        "f=M; echo > $f",
        "sort -ro M a.py",
        "sort --compress-prog=sh a.py",
        "rg --pre=sh a",
        "sed -ni p a.py",
        "git -c alias.x='!touch M' x",
        "git log --output=M",
        "git -C log push",
        "git statusx",
        "echo a && " * 490 + "touch M",
    ],
    ids=lambda line: line[:40],
)
def test_a_hidden_command_or_write_is_off_the_strict_list(line):
    with pytest.raises(NeedsApproval):
        allowed_line(line, READ_ONLY_COMMANDS)


@pytest.mark.parametrize(
    "line",
    [
        "sort *",
        "sed '1e touch M' a",
        "sed 'w M' a",
        "printf -v 'a[$(touch M)]' x",
        "test -v 'a[$(touch M)]'",
        "[ -v 'a[$(touch M)]' ]",
        "echo 'a[$(touch M)]'; echo $((_))",
        "x='a[$(touch M)]'; echo $((x + $x))",
        "sort -{r,oM} a",
        'for f in *; do sort "$f" a; done',
        "find . $(echo -fprint M)",
        "x='w M'; sed \"$x\" a",
    ],
)
def test_an_allowed_program_cannot_be_talked_into_writing(line, tmp_path):
    (tmp_path / "-oM").touch()
    (tmp_path / "a").write_text("a\n")
    bash(allowed_line(line, READ_ONLY_COMMANDS), tmp_path)
    assert not (tmp_path / "M").exists()


@pytest.mark.parametrize(
    ("line", "allowlist"),
    [
        ("git --no-pager -C src status -s", ["git status"]),
        ("echo a > M", ["echo", ">"]),
        ("sed -i s/a/b/ a", ["sed -i"]),
        ("find . -delete", ["find *"]),
        ("for a in b; do c; done", ["*"]),
        ("/opt/tools/report --all", ["/opt/tools/"]),
    ],
)
def test_an_operator_can_allow_more(line, allowlist):
    assert allowed_line(line, allowlist)


@pytest.mark.parametrize(
    "line", ["cat a", "echo $(< a)", "read x < a; echo $x", "echo > a", "/opt/../bin/id"]
)
def test_an_operators_list_allows_nothing_that_it_does_not_name(line):
    with pytest.raises(NeedsApproval):
        allowed_line(line, ["echo", "/opt/"])


@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), max_size=20))
def test_quoted_text_stays_text(folder, text):
    assert bash(allowed_line(f"printf %s {shlex.quote(text)}", ["printf"]), folder) == (text.encode(), 0)


@pytest.mark.parametrize(
    "config",
    [
        {"bash_allowlist": [""]},
        {"bash_allowlist": ["git*"]},
        {"bash_allowlist": ["@strikt"]},
        {"bash_allowlist": ["echo 'a"]},
        {"bash_read_paths": ["logs"]},
        {"bash_read_paths": ["/"]},
        {"bash_read_paths": ["/proc/1"]},
        {"fetch_allowed_hosts": ["https://wiki.corp/"]},
        {"fetch_allowed_hosts": ["*"]},
    ],
)
def test_a_rule_that_cannot_work_is_refused(config):
    with pytest.raises(ValueError, match=next(iter(config))):
        FullConfig.model_validate(config)
