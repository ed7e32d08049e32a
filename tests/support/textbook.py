"""Backfilling as the textbooks state it, slowly and in whole seconds, to check ours against.

A job is (submit, nodes, run time, walltime), and the jobs are in the order of submission.
"""


def _usage(bookings, time):
    return sum(size for start, end, size in bookings if start <= time < end)


def _fits(bookings, start, job, nodes):
    times = [start, *(other for other, _, _ in bookings if start < other < start + job[3])]
    return all(_usage(bookings, time) + job[1] <= nodes for time in times)


def _earliest(bookings, now, job, nodes):
    times = sorted({now, *(end for _, end, _ in bookings if end > now)})
    return next(time for time in times if _fits(bookings, time, job, nodes))


def _booking(start, job):
    return start, start + job[3], job[1]


def easy(jobs, nodes):
    """The start times, and the earliest reservation that each job was given as the head."""
    starts, reservations, now = {}, {}, 0
    while len(starts) < len(jobs):
        bookings = [_booking(s, jobs[j]) for j, s in starts.items() if s + jobs[j][2] > now]
        has_head = False
        for number, job in enumerate(jobs):
            if number in starts or job[0] > now:
                continue
            if _fits(bookings, now, job, nodes):
                starts[number] = now
                bookings.append(_booking(now, job))
            elif not has_head:
                has_head, time = True, _earliest(bookings, now, job, nodes)
                reservations[number] = min(time, reservations.get(number, time))
                bookings.append(_booking(time, job))
        events = [job[0] for job in jobs] + [start + jobs[j][2] for j, start in starts.items()]
        now = min((time for time in events if time > now), default=now)
    return [starts[number] for number in range(len(jobs))], reservations


def conservative(jobs, nodes):
    """The start times, and the reservation that each job was given on arrival."""
    plan, first, now = {}, {}, 0

    def others(number):
        live = (j for j, start in plan.items() if j != number and start + jobs[j][2] > now)
        return [_booking(plan[j], jobs[j]) for j in live]

    while True:
        if any(start + jobs[j][2] == now < start + jobs[j][3] for j, start in plan.items()):
            for number in sorted((j for j in plan if plan[j] >= now), key=plan.get):
                plan[number] = _earliest(others(number), now, jobs[number], nodes)
        for number, job in enumerate(jobs):
            if job[0] == now:
                plan[number] = first[number] = _earliest(others(number), now, job, nodes)
        events = [job[0] for job in jobs] + [start + jobs[j][2] for j, start in plan.items()]
        if max(events) <= now:
            return [plan[number] for number in range(len(jobs))], first
        now = min(time for time in events if time > now)
