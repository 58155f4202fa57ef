name: opencode
description: Runs the session on opencode, as it is installed and logged in on this node.
order: 50
