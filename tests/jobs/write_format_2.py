"""Writes `format-2`, when the coldpost of commit e7d4c09 is the one that is imported: `write_format_2.py FOLDER`."""

import sys

import numpy as np

from coldpost.images.image import as_image
from coldpost.jobs.service import Service
from coldpost.jobs.store import Store
from coldpost_app.state.file import File
from coldpost_app.state.session import Session
from coldpost_app.state.setup import Setup
from coldpost_app.state.source import Source

ramp = np.add.outer(np.arange(24.0), np.arange(24.0)).astype(np.float32)
service = Service(Store(sys.argv[1]), "cpu")
session = Session(service, "", Setup(Source(upload=File(as_image(ramp)), mode="simulated")).prepared())
for kind, fields in (
    ("denoise", {"preset": "untrained", "iterations": "3"}),
    ("denoise", {"preset": "fast", "iterations": "3", "temperature": "2e-8"}),
    ("tune", {"steps": "0"}),
    ("compare", {"methods": "dip", "seeds": "1"}),
):
    for name, text in fields.items():
        session.enter(name, text)
    session.start(kind, ask=False)
    while session.is_changing:
        session.advance()
service.close()
