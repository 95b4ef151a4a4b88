# A step costs 40 times as much as the others'. For 200 videos this is still 40 passes.
extends: laptop
method: acan
max_steps: 250
