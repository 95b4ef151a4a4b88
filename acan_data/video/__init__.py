"""Turning any video into an MP4 with exact seeks, and reading frames back."""
