"""Recipes. Each turns weights into a loss, and draws of them into an estimate with its error bars."""
