"""Files, parallel work, downloads, the Hub, and text that stays text."""
