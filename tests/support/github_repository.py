"""What a repository of the GitHub stand-in holds."""

import itertools
import time
from collections import defaultdict

from tests.support.git_host import BareRepository, Refused

BOT = "ram-account"
_ids = itertools.count(1000)


def stamp(ago=0):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - ago))


def account(login):
    return {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


def found(things, key):
    if key not in things:
        raise Refused(404, message="Not Found")
    return things[key]


class Repository(BareRepository):
    """Its methods are what people do on the site. A pull request is an issue too, as on GitHub."""

    def __init__(self, path, origin, name, files):
        super().__init__(path, f"{origin}/{name}.git", files)
        self.name, self.page = name, f"{origin}/{name}"
        self.issues, self.labels, self.logs = {}, {}, {}
        self.comments, self.reviews, self.inline = defaultdict(list), defaultdict(list), defaultdict(list)
        self.checks, self.statuses = defaultdict(list), defaultdict(list)
        self.allows_drafts = True

    @property
    def pulls(self):
        return {number: self.pull(number) for number, item in self.issues.items() if "pull_request" in item}

    def pull(self, number):
        item = found(self.issues, number)
        more = found(item, "pull_request")
        if item["state"] == "open":
            more["head"]["sha"] = self.head(more["head"]["ref"]) or more["head"]["sha"]
        return {key: value for key, value in item.items() if key != "pull_request"} | more

    def labels_of(self, number):
        return {label["name"] for label in self.issues[number]["labels"]}

    def said_by_ram(self, number):
        return [c["body"] for c in self.comments[number] if c["user"]["login"] == BOT]

    def open_issue(self, title, body=None, by="reporter", ago=0):
        number = len(self.issues) + 1
        self.issues[number] = {"number": number, "title": title, "state": "open", "state_reason": None}
        self.issues[number] |= self._post(body, by, f"issues/{number}", ago) | {"labels": [], "comments": 0}
        return number

    def open_pull(self, branch, title, body=None, by="maintainer", base="main", draft=False, fork=""):
        number = self.open_issue(title, body, by)
        head = {"ref": branch, "sha": self.head(branch), "repo": {"full_name": fork or self.name}}
        more = {"head": head, "base": {"ref": base, "repo": {"full_name": self.name}}, "draft": draft}
        self.edit(number, html_url=f"{self.page}/pull/{number}", pull_request=more | {"merged_at": None})
        return number

    def edit(self, number, **changes):
        found(self.issues, number).update(changes, updated_at=stamp())

    def close(self, number, merged=False):
        if merged:
            self.issues[number]["pull_request"]["merged_at"] = stamp()
        self.edit(number, state="closed")

    def label(self, number, *names):
        for name in names:
            self.labels.setdefault(name, {"name": name, "color": "ededed"})
        self.edit(number, labels=[self.labels[name] for name in sorted(self.labels_of(number) | {*names})])

    def comment(self, number, body, by="reporter"):
        self.edit(number, comments=len(self.comments[number]) + 1)
        self.comments[number].append(self._post(body, by, f"issues/{number}#issuecomment"))
        return self.comments[number][-1]

    def review(self, number, state, body="", by="maintainer", inline=()):
        """`inline` holds (path, line, text)."""
        self.edit(number)
        self.reviews[number].append(self._post(body, by, f"pull/{number}") | {"state": state})
        for path, line, text in inline:
            self.inline[number].append(self._post(text, by, f"pull/{number}") | {"path": path, "line": line})

    def check(self, commit, name, conclusion, log="", annotations=()):
        """No conclusion means that it still runs. Like the real one, it does not touch the pull request."""
        run = {"id": next(_ids), "name": name, "conclusion": conclusion, "app": {"slug": "github-actions"}}
        run |= {"status": "completed" if conclusion else "in_progress", "annotations": list(annotations)}
        run["output"] = {"title": None, "summary": None, "annotations_count": len(annotations)}
        run["html_url"] = f"{self.page}/actions/runs/1/job/{run['id']}"
        self.checks[commit] = [*(old for old in self.checks[commit] if old["name"] != name), run]
        self.logs[run["id"]] = log

    def status(self, commit, context, state, description=None):
        entry = {"id": next(_ids), "context": context, "state": state, "description": description}
        self.statuses[commit].append(entry | {"target_url": None})

    def _post(self, body, by, page, ago=0):
        post = {"id": next(_ids), "body": body, "user": account(by), "html_url": f"{self.page}/{page}"}
        return post | {"created_at": stamp(ago), "updated_at": stamp(ago)}
