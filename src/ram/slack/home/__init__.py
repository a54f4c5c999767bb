"""Where a person first meets Ram: the App Home, suggested prompts, the introduction and the shortcut."""
