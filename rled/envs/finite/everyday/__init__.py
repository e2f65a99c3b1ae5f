"""Twelve small tasks of our own, of 128 to 154 states.

They differ in noise, in what the reward depends on and its scale, in how the columns move together, and in whether
episodes end. Each draws its layout or prices at random, and starts anywhere.
"""

from rled.envs.finite.everyday.development import Clinic, Drift, Inventory, Maze, Queues, Servers, Tickets
from rled.envs.finite.everyday.held_out import Battery, Cart, Field, Machine, Seats

DEVELOPMENT = (Maze, Inventory, Queues, Servers, Tickets, Drift, Clinic)
HELD_OUT = (Machine, Battery, Cart, Seats, Field)
