"""Issue triage."""

from ram.config.files import Section


class TriageConfig(Section):
    pass
