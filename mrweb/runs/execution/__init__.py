"""From a queued run to an ended one: the queue, its workers, and the horse that each forks."""
