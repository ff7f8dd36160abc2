# Applies to every run, also beside another profile.
keep-going: true        # one method's failure leaves the others to finish
rerun-incomplete: true  # resume after an interruption
scheduler: greedy       # the default solves an integer program before every job
show-failed-logs: true  # a failed job's messages are in its log
