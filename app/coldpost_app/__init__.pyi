from .dashboard import Dashboard as Dashboard
