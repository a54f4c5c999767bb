"""Code projects."""

from ram.config.files import Section


class ProjectsConfig(Section):
    pass
