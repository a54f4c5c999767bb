"""People have Ram post in another channel or in a colleague's DM."""

import re
from collections import defaultdict

from tests.benchmarks.crowd import PEOPLE
from tests.benchmarks.errands.errand import Errand
from tests.support import BOT_USER, COLLEAGUE, dm_channel

NEWS = "C0NEWS"
NOTE = re.compile(r"<@\w+> asked me to send this:\s+A note from (job-\d+)")


class Messages(Errand):
    kind, every = "send", 15

    async def __aenter__(self):
        self._people = [f"U0MEMBER{number}" for number in range(PEOPLE)]
        for person in self._people:
            self.slack.workspace.add_user(person)
        self.slack.workspace.add_channel(NEWS, members=[BOT_USER, *self._people])
        self._to = {}
        return self

    async def run(self, number):
        job = self.crowd.ask(self.kind, user=self._people[number % PEOPLE], channel="C0TEAM0")
        self._to[job.name] = COLLEAGUE if number % 2 else NEWS

    def next_call(self, job, _request):
        """The model tries again only if it is told that nothing was sent."""
        job.tool_worked = job.result.startswith(("Sent.", "Slack is slow."))
        if not job.result or job.result.startswith("Nothing was sent"):
            return "send_message", {"to": self._to[job.name], "text": f"A note from {job.name}"}
        return None

    def expects(self, post):
        return bool(NOTE.match(post.markdown))

    def problems(self):
        places = defaultdict(list)
        for post in filter(self.expects, self.slack.posts()):
            places[NOTE.match(post.markdown)[1]].append(post.channel)
        wanted = {name: NEWS if to == NEWS else dm_channel(to) for name, to in self._to.items()}
        return {
            "Messages for others lost, doubled or misplaced": [
                job.name for job in self.jobs if places[job.name] != [wanted[job.name]] or not job.tool_worked
            ]
        }
