"""Work on code. The layers, lowest first: forges, projects, jobs, publishing, following, triage."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ram.feature import Check, Feature, SetupPage
from ram.features.code.forges.registry import CODE_HOSTS
from ram.features.code.projects.config import ProjectsConfig
from ram.features.code.triage.config import TriageConfig

if TYPE_CHECKING:
    from ram.host import Host
    from ram.store.database import Connection


class CodeFeature(Feature):
    config_sections = (
        ProjectsConfig,
        *(section for kind in CODE_HOSTS for section in kind.config_sections),
        TriageConfig,
    )

    async def install(self, host: Host) -> None:
        from ram.features.code.install import install

        await install(host)

    def setup_pages(self) -> list[SetupPage]:
        from ram.features.code.projects_page import PAGE as PROJECTS
        from ram.features.code.triage.setup_page import PAGE as TRIAGE

        return [PROJECTS, TRIAGE]

    def doctor_checks(self) -> dict[str, Check]:
        from ram.features.code.doctor import CHECKS

        return CHECKS

    def after_restore(self, conn: Connection) -> None:
        from ram.features.code.following.queries import end_all
        from ram.features.code.jobs.queries import interrupt_all
        from ram.features.code.triage.queries import watch_only

        interrupt_all(conn)
        end_all(conn)  # The backup does not know of later rounds, so following could repeat them.
        watch_only(conn, [], "")  # Each repository starts again from the present.
