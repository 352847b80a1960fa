"""The plain deep image prior (Ulyanov et al. 2018): one set of weights, and no regulariser."""

from coldpost.inference.base import Method


class Dip(Method):
    label = "DIP"
    learns_noise = False


METHOD = Dip
