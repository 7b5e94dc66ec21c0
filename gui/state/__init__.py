"""Everything that the app knows, without Qt.

What crosses between threads is immutable, and is published by replacing one attribute. Views
notice a change by comparing what they last showed with what is there now.
"""
