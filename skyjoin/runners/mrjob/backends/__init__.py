"""All that imports mrjob, whose private members are used here and nowhere else."""
