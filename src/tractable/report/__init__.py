"""Pictures and pages. Each module is imported when it is needed, and matplotlib only by those that draw."""
