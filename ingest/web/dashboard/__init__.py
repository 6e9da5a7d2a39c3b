"""The pages for people, and the forms that they post. Start at `home.py`.

Their HTML is in `../templates`.
"""
