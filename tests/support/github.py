"""A strict stand-in for GitHub, at the addresses of an Enterprise Server."""

import base64
import hashlib
import json
import re

from aiohttp import web

from tests.support.git_host import BODY, NUMBER, GitHost, Refused
from tests.support.github_repository import BOT, Repository, account, found

TOKEN = "stand-in-github-token"
PERMISSIONS = {BOT: "write", "owner": "admin", "maintainer": "write"}


def invalid(message):
    return Refused(422, message="Validation Failed", errors=[{"code": "custom", "message": message}])


class GitHub(GitHost):
    def __init__(self, folder):
        super().__init__(folder)
        self.repos = {}
        self.permissions = dict(PERMISSIONS)

    @property
    def env(self):
        return {"GITHUB_TOKEN": TOKEN, "GITHUB_API_URL": f"{self.origin}/api/v3"}

    def add_repo(self, name, files=None):
        repo = Repository(self.folder / f"{name}.git", self.origin, name, files or {"README.md": "# Shop\n"})
        return self.repos.setdefault(name.lower(), repo)

    def routes(self):
        repo, n = "/api/v3/repos/{owner}/{repo}", r"{n:\d+}"
        return [
            web.get("/api/v3/user", self.user),
            web.get("/api/v3/search/issues", self.search),
            web.get(repo, self.describe),
            web.get(f"{repo}/collaborators/{{user}}/permission", self.permission),
            web.get(f"{repo}/labels", self.listing(lambda repo, _: repo.labels.values())),
            web.post(f"{repo}/labels", self.create_label),
            web.get(f"{repo}/issues", self.list_issues),
            web.post(f"{repo}/issues", self.create_issue),
            web.get(f"{repo}/issues/{n}", self.get_issue),
            web.patch(f"{repo}/issues/{n}", self.edit_issue),
            web.get(f"{repo}/issues/{n}/comments", self.listing(lambda repo, n: repo.comments[n])),
            web.post(f"{repo}/issues/{n}/comments", self.comment),
            web.post(f"{repo}/issues/{n}/labels", self.add_labels),
            web.delete(f"{repo}/issues/{n}/labels/{{name}}", self.remove_label),
            web.get(f"{repo}/pulls", self.list_pulls),
            web.post(f"{repo}/pulls", self.create_pull),
            web.get(f"{repo}/pulls/{n}", self.get_pull),
            web.patch(f"{repo}/pulls/{n}", self.edit_issue),
            web.get(f"{repo}/pulls/{n}/files", self.listing(files)),
            web.get(f"{repo}/pulls/{n}/reviews", self.listing(lambda repo, n: repo.reviews[n])),
            web.post(f"{repo}/pulls/{n}/reviews", self.create_review),
            web.get(f"{repo}/pulls/{n}/comments", self.listing(lambda repo, n: repo.inline[n])),
            web.get(f"{repo}/commits/{{ref:.+}}/{{kind:check-runs|status}}", self.checks),
            web.get(f"{repo}/commits/{{ref:.+}}", self.get_commit),
            web.get(f"{repo}/actions/runs", self.workflow_runs),
            web.get(f"{repo}/actions/runs/{{sha}}/jobs", self.workflow_jobs),
            web.get(f"{repo}/check-runs/{{id}}/annotations", self.annotations),
            web.get(f"{repo}/actions/jobs/{{id}}/logs", self.log),
            web.route("*", "/{owner}/{repo}.git/{rest:.+}", self.git),
        ]

    async def answer(self, request, handler):
        if not request.path.startswith("/api/"):
            return await handler(request)
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            raise Refused(401, message="Bad credentials")
        if request.headers.get("X-GitHub-Api-Version") != "2022-11-28":
            raise Refused(400, message="Unsupported API version")
        request[BODY] = json.loads(await request.read() or "{}")
        if len(request[BODY].get("body") or "") > 65_536 or len(request[BODY].get("title", "")) > 256:
            raise invalid("is too long")
        request[NUMBER] = int(request.match_info.get("n", 0))
        if request[NUMBER]:
            found(self.repo(request).issues, request[NUMBER])
        result = await handler(request)
        response = result if isinstance(result, web.Response) else web.json_response(result)
        if request.method == "GET" and response.status == 200:
            etag = response.headers["ETag"] = f'W/"{hashlib.sha256(response.body).hexdigest()}"'
            if request.headers.get("If-None-Match") == etag:
                return web.Response(status=304, headers={"ETag": etag})
        return response

    def repo(self, request) -> Repository:
        return found(self.repos, "{owner}/{repo}".format_map(request.match_info).lower())

    def listing(self, entries):
        async def route(request):
            return paged(request, list(entries(self.repo(request), request[NUMBER])))

        return route

    async def git(self, request):
        scheme, _, encoded = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "basic" or base64.b64decode(encoded).decode().partition(":")[2] != TOKEN:
            return web.Response(status=401, headers={"WWW-Authenticate": 'Basic realm="GitHub"'})
        return await self.repo(request).serve(request, request.match_info["rest"])

    async def user(self, request):
        return account(BOT)

    async def describe(self, request):
        repo = self.repo(request)
        return {"full_name": repo.name, "default_branch": "main", "clone_url": repo.url}

    async def permission(self, request):
        if (user := request.match_info["user"]).endswith("[bot]"):
            raise Refused(404, message=f"{user} is not a user")
        return {"permission": self.permissions.get(user, "read")}

    async def search(self, request):
        """Like the real one, it looks in every repository that the query names."""
        terms = request.query["q"].lower().split()
        if not {"is:issue", "is:pr"} & {*terms}:
            raise Refused(422, message="Query must include 'is:issue' or 'is:pull-request'")
        items = [
            item
            for name, repo in self.repos.items()
            for item in repo.issues.values()
            if f"repo:{name}" in terms
            and ("is:pr" in terms) == ("pull_request" in item)
            and not {"is:open", "is:closed"} - {f"is:{item['state']}"} & {*terms}
            and all(t.strip('"') in f"{item['title']} {item['body']}".lower() for t in terms if ":" not in t)
        ]
        return paged(request, items, "items")

    async def create_label(self, request):
        labels, label = self.repo(request).labels, request[BODY]
        if label["name"].lower() in map(str.lower, labels):
            raise Refused(422, message="Validation Failed", errors=[{"code": "already_exists"}])
        if (
            len(label["name"]) > 50
            or len(label["description"]) > 100
            or len(bytes.fromhex(label["color"])) != 3
        ):
            raise invalid("is invalid")
        return labels.setdefault(label["name"], label)

    async def list_issues(self, request):
        state, order = request.query.get("state", "open"), f"{request.query.get('sort', 'created')}_at"
        items = [item for item in self.repo(request).issues.values() if state in ("all", item["state"])]
        items = [item for item in items if request.query.get("creator") in (None, item["user"]["login"])]
        items.sort(key=lambda item: item[order], reverse=request.query.get("direction") != "asc")
        return paged(request, items)

    async def create_issue(self, request):
        repo, wanted = self.repo(request), request[BODY]
        if not wanted.get("title") or wanted.keys() - {"title", "body", "labels"}:
            raise invalid("title is missing, or a field is unknown")
        return repo.issues[repo.open_issue(wanted["title"], wanted.get("body"), BOT)]

    async def create_review(self, request):
        """Like the real one, it refuses the whole review if one comment is outside the diff."""
        repo, number, wanted = self.repo(request), request[NUMBER], request[BODY]
        states = {"COMMENT": "COMMENTED", "APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED"}
        if wanted.get("event") == "COMMENT" and not wanted.get("body"):
            raise invalid("Body is required")
        if repo.run(
            "merge-base", "--is-ancestor", wanted["commit_id"], repo.pull(number)["head"]["sha"]
        ).returncode:
            raise invalid("The commitOID is not part of the pull request")
        patches = {file["filename"]: file.get("patch", "") for file in files(repo, number)}
        for comment in wanted["comments"]:
            if comment["side"] != "RIGHT" or comment["line"] not in new_lines(
                patches.get(comment["path"], "")
            ):
                raise invalid("Line could not be resolved")
        inline = [(comment["path"], comment["line"], comment["body"]) for comment in wanted["comments"]]
        repo.review(number, states.get(wanted.get("event"), "PENDING"), wanted["body"], BOT, inline)
        return repo.reviews[number][-1]

    async def get_issue(self, request):
        return self.repo(request).issues[request[NUMBER]]

    async def edit_issue(self, request):
        changes = request[BODY]
        if changes.keys() - {"title", "body", "state", "state_reason"}:
            raise invalid("unknown field")
        if changes.get("state_reason") not in (None, "completed", "not_planned", "duplicate", "reopened"):
            raise invalid("state_reason is invalid")
        self.repo(request).edit(request[NUMBER], **changes)
        return await self.get_issue(request)

    async def comment(self, request):
        if not request[BODY].get("body"):
            raise invalid("Body cannot be blank")
        return self.repo(request).comment(request[NUMBER], request[BODY]["body"], BOT)

    async def add_labels(self, request):
        if not request[BODY].get("labels"):
            raise invalid("labels cannot be empty")
        self.repo(request).label(request[NUMBER], *request[BODY]["labels"])
        return (await self.get_issue(request))["labels"]

    async def remove_label(self, request):
        labels = {label["name"]: label for label in (await self.get_issue(request))["labels"]}
        found(labels, request.match_info["name"])
        del labels[request.match_info["name"]]
        self.repo(request).edit(request[NUMBER], labels=list(labels.values()))
        return list(labels.values())

    async def list_pulls(self, request):
        state, head = request.query.get("state", "open"), request.query.get("head", "")
        pulls = [pull for pull in self.repo(request).pulls.values() if state in ("all", pull["state"])]
        if ":" in head:  # without its owner, GitHub ignores the filter
            owner, _, branch = head.partition(":")
            pulls = [
                p for p in pulls if p["head"]["repo"]["full_name"].lower().startswith(f"{owner.lower()}/")
            ]
            pulls = [p for p in pulls if p["head"]["ref"] == branch]
        return paged(request, pulls[::-1])

    async def get_pull(self, request):
        return self.repo(request).pull(request[NUMBER])

    async def create_pull(self, request):
        repo, wanted = self.repo(request), request[BODY]
        head, base, draft = wanted["head"], wanted["base"], wanted.get("draft", False)
        if not (wanted["title"] and repo.head(head) and repo.head(base)):
            raise Refused(422, message="Validation Failed", errors=[{"field": "head", "code": "invalid"}])
        if draft and not repo.allows_drafts:
            raise invalid("Draft pull requests are not supported in this repository.")
        if repo.git("rev-list", "--count", f"{base}..{head}") == "0":
            raise invalid(f"No commits between {base} and {head}")
        own = (p for p in repo.pulls.values() if p["head"]["repo"]["full_name"] == repo.name)
        if any(p["head"]["ref"] == head and p["state"] == "open" for p in own):
            raise invalid(f"A pull request already exists for {head}.")
        return repo.pull(repo.open_pull(head, wanted["title"], wanted.get("body"), BOT, base, draft))

    async def get_commit(self, request):
        repo, ref = self.repo(request), request.match_info["ref"]
        commit = repo.run("rev-parse", "--verify", "-q", f"{ref}^{{commit}}").stdout.decode().strip()
        if not commit:
            raise Refused(422, message=f"No commit found for SHA: {ref}")
        return {"sha": commit}

    async def workflow_runs(self, request):
        """One for each commit that has checks, with the commit as its id."""
        repo, sha = self.repo(request), request.query["head_sha"]
        conclusions = {run["conclusion"] for run in repo.checks[sha]}
        conclusion = next((c for c in (None, "failure") if c in conclusions), "success")
        run = {"id": sha, "name": "CI", "conclusion": conclusion, "html_url": f"{repo.page}/actions/runs/1"}
        return paged(request, [run] if conclusions else [], "workflow_runs")

    async def workflow_jobs(self, request):
        runs = self.repo(request).checks[request.match_info["sha"]]
        return paged(
            request, [{k: r[k] for k in ("id", "name", "conclusion", "html_url")} for r in runs], "jobs"
        )

    async def checks(self, request):
        repo, commit = self.repo(request), (await self.get_commit(request))["sha"]
        if request.match_info["kind"] == "status":
            return paged(request, repo.statuses[commit], "statuses")
        return paged(request, repo.checks[commit], "check_runs")

    async def annotations(self, request):
        runs = {run["id"]: run for runs in self.repo(request).checks.values() for run in runs}
        return paged(request, found(runs, int(request.match_info["id"]))["annotations"])

    async def log(self, request):
        if "signed" not in request.query:
            return web.Response(status=302, headers={"Location": f"{request.url}?signed"})
        return web.Response(text=found(self.repo(request).logs, int(request.match_info["id"])))


def files(repo, number):
    pull = repo.pull(number)
    base, head = pull["base"]["ref"], pull["head"]["sha"]
    diffs = f"\n{repo.git('diff', '--no-renames', f'{base}...{head}')}".split("\ndiff --git ")[1:]
    for (letter, path), diff in zip(repo.changes(base, head), diffs, strict=True):
        _, mark, hunks = diff.partition("@@")
        entry = {"filename": path, "status": {"A": "added", "D": "removed"}.get(letter, "modified")}
        yield entry | ({"patch": mark + hunks} if mark else {})


def new_lines(patch):
    number = 0
    for line in patch.splitlines():
        if line.startswith("@@"):
            number = int(re.search(r"\+(\d+)", line)[1])
        elif line[:1] not in "-\\":
            yield number
            number += 1


def paged(request, entries, key=""):
    size, page = min(int(request.query.get("per_page", 30)), 100), int(request.query.get("page", 1))
    part = entries[(page - 1) * size : page * size]
    more = {"Link": f'<{request.url.update_query(page=page + 1)}>; rel="next"'}
    body = {"total_count": len(entries), key: part} if key else part
    return web.json_response(body, headers=more if page * size < len(entries) else {})
