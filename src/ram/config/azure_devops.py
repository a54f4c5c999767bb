"""Azure DevOps."""

from ram.config.files import Section


class AzureDevOpsConfig(Section):
    pass
