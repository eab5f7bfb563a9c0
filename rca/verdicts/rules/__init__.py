"""Attribution rule files: their format, their conditions and their examples."""
