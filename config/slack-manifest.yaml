# Socket Mode, without the agent features. `ram manifest --help` shows the other variants.
display_information:
  name: Ram
  description: An AI agent for your team, on your own server
features:
  bot_user:
    display_name: ram
    always_online: true
  app_home:
    home_tab_enabled: true
    messages_tab_enabled: true # lets people DM Ram
    messages_tab_read_only_enabled: false
  shortcuts:
    - name: Ask Ram
      type: message
      callback_id: ask_about_message
      description: Ask about this message. Ram answers you in a DM
  slash_commands:
    - command: /ram
      description: Ram's commands
      usage_hint: help
      should_escape: true
oauth_config:
  scopes:
    bot:
      - app_mentions:read
      - bookmarks:read
      - canvases:read
      - channels:history
      - channels:read
      - chat:write
      - commands
      - files:read
      - files:write
      - groups:history
      - groups:read
      - im:history
      - im:read
      - im:write
      - mpim:history
      - mpim:read
      - pins:read
      - reactions:read
      - search:read.public
      - users:read
settings:
  socket_mode_enabled: true
  token_rotation_enabled: false
  interactivity:
    is_enabled: true
  event_subscriptions:
    bot_events:
      - app_home_opened
      - app_mention
      - member_joined_channel
      - message.channels
      - message.groups
      - message.im
      - message.mpim
      - reaction_added
