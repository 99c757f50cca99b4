"""Did the agent change, or did the judges?"""
