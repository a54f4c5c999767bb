from tests.support.projects import coder, github, team

__all__ = ["coder", "github", "team"]
