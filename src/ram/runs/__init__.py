"""Carries each conversation from its events to delivered answers, across crashes and machines."""
