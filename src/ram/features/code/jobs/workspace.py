"""Updates a job's clone from the thread's state and the remote, and records the job's changes."""

import re
import secrets
from dataclasses import asdict, replace

from ram.agent.tools import ToolError
from ram.features.code.jobs import queries as jobs
from ram.features.code.jobs.queries import Job
from ram.features.code.projects.copies import COPY, DRAFTS, Clone, ThreadCopy, stored_copy
from ram.features.code.projects.mirror import OWN_BRANCHES
from ram.features.code.projects.project import Project
from ram.features.code.projects.storage import ProjectStorage
from ram.i18n import _
from ram.store import outbox, state
from ram.store.database import Connection


class JobWorkspace:
    """A job's project, mirror and clone. Use it only while you hold the conversation's copy lock."""

    copy: ThreadCopy  # `load` or `start` sets this.

    def __init__(self, storage: ProjectStorage, job: Job) -> None:
        self.host = storage.host
        self.job = job
        self._machine = storage.machine
        self.project = Project(**job.request["project"])
        self.config = storage.config
        self.settings = self.project.settings(self.config)
        self.mirror = storage.mirror(self.project)
        self.clone = Clone(storage, job.conversation_id)

    async def load(self) -> bool:
        """False if the thread has no copy yet."""
        if stored := await self.host.db.read(stored_copy, self.job.conversation_id):
            self.copy = stored
        return stored is not None

    async def start(self, branch: str, pull_request: int) -> None:
        """Creates the thread's copy from a branch or a pull request."""
        await self.clone.discard()  # After a restore, the folder may be another thread's with this id.
        title = self.job.request["title"]
        self.copy = ThreadCopy(self.project.key, "", _branch_name(title), "", title=title)
        if pull_request:
            branch = await self._adopt_pull_request(pull_request)
        branch = branch.removeprefix("refs/heads/") or self.settings.base_branch
        branch = branch or await self.mirror.default_branch()
        self.copy.base, self.copy.source = self.copy.base or branch, pull_request
        self.copy.tip = await self._head_of(branch)
        await self.clone.build(self.mirror, self.copy)
        await self.save()

    async def follow(self) -> None:
        """Updates the clone with what has changed on the remote, or on another machine."""
        if lost := bool(self.copy.work) and not await self.mirror.commit(self.copy.work):
            self.copy.work, self.copy.conflicted = "", False
        await self.clone.tidy()
        present = self.clone.is_current(self.copy)
        tip, notice = await self._remote_tip()
        if present and tip == self.copy.tip and not lost:
            await self.save(notice)
            return
        if present:
            await (
                self._commit_changes()
            )  # This is not saved yet: a stop before the rebuild must change nothing.
        else:
            await self.clone.save_patch()
            branch = self.copy.branch if self.copy.pushed else self.copy.base
            notice += " " + _(
                "This thread's copy was not on this machine, so I rebuilt it from `{branch}`.", branch=branch
            )
            if lost:
                notice += " " + _("Its unpublished changes are not here; the diff above has them.")
        self.copy.tip = tip
        self.copy.conflicted |= not await self.clone.build(self.mirror, self.copy)
        await self.collect(notice)

    def require_pull(self) -> None:
        """A round belongs to one pull request, and must never open another."""
        if (pull := self.job.request.get("pull")) and pull != self.copy.number:
            raise ToolError(_("Pull request {pull} was merged or closed meanwhile.", pull=pull))

    async def collect(self, notice: str = "") -> None:
        await self._commit_changes()
        await self.save(notice)

    async def _commit_changes(self) -> None:
        coding = self.config.coding
        author = {"user.name": coding.author_name, "user.email": coding.author_email}
        message = self.job.request.get("title") if self.copy.pushed else None
        self.copy.work = await self.clone.collect(self.mirror, self.copy, message or self.copy.title, author)

    async def mark_pushed(self) -> None:
        self.copy.tip, self.copy.work, self.copy.pushed = self.copy.head, "", True
        if self.clone.is_current(self.copy):
            self.clone.state.safe_tree = await self.mirror.tree(self.copy.tip)

    async def save(self, notice: str = "") -> None:
        """Writes the database and then the clone's state. After a crash in between, the clone is rebuilt."""
        self.copy.machine = self._machine
        await self.host.db.write(_save, self.job, self.copy, notice.strip())
        self.clone.state.head = self.copy.head
        self.clone.save_state()

    async def _remote_tip(self) -> tuple[str, str]:
        """The commit to build on now, and what to tell the thread about it."""
        copy, forge = self.copy, self.mirror.forge
        head = await self.mirror.fetch(copy.branch)
        if head and head == copy.work:  # A push succeeded just before a crash.
            await self.mark_pushed()
        closed = forge and copy.number and (await forge.pull(copy.number)).state != "open"
        if closed or (copy.pushed and not head):
            title = self.job.request.get("title") or copy.title
            fresh = replace(copy, branch=_branch_name(title), title=title, summaries=[], item=0)
            self.copy = replace(fresh, pushed=False, number=0, url="")
            notice = _(
                "The work on `{branch}` was merged or closed, so I started again from `{base}`.",
                branch=copy.branch,
                base=copy.base,
            )
            return await self._head_of(copy.base), notice
        if head:
            copy.pushed = True
            return head, "" if head == copy.tip else _(
                "I took in the new commits on `{branch}`.", branch=copy.branch
            )
        return await self.mirror.commit(copy.tip) or await self._head_of(copy.base), ""

    async def _adopt_pull_request(self, number: int) -> str:
        """Ram continues its own pull request. For anyone else's, it opens a draft into that branch."""
        if not self.mirror.forge:
            raise ToolError(_("Ram has no token for this project's host. Name the branch instead."))
        pull = await self.mirror.forge.pull(number)
        if pull.from_fork:
            raise ToolError(
                _("Pull request {number} comes from a fork, and Ram never runs a fork's code.", number=number)
            )
        if pull.state == "merged":
            raise ToolError(_("Pull request {number} is merged. Ask again without it.", number=number))
        if pull.state == "closed":
            raise ToolError(_("Pull request {number} is closed. Ask again without it.", number=number))
        if pull.branch.startswith(OWN_BRANCHES):
            own = ThreadCopy(self.project.key, pull.base, pull.branch, "", title=pull.title, pushed=True)
            stored = await self.host.db.read(state.get, DRAFTS, pull.url) or {}
            self.copy = replace(own, number=number, url=pull.url, **stored)
        return pull.branch

    async def _head_of(self, branch: str) -> str:
        if head := await self.mirror.fetch(branch):
            return head
        raise ToolError(
            _(
                "The remote of {name} has no branch `{branch}`. Check the name.",
                name=self.project.name,
                branch=branch,
            )
        )


def _branch_name(title: str) -> str:
    words = re.findall(r"[a-z0-9]+", title.lower())[:5]
    return OWN_BRANCHES + "-".join([*(word[:16] for word in words), secrets.token_hex(3)])


def _save(conn: Connection, job: Job, copy: ThreadCopy, notice: str) -> None:
    state.put(conn, state.conversation(job.conversation_id), COPY, asdict(copy))
    jobs.send_to(conn, job.conversation_id, copy.machine)
    if notice:
        outbox.say(conn, job.conversation_id, notice, job.run_id)
