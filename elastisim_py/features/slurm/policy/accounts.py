"""The tree of associations with its usage, the fair-share factors that follow, and the QOS."""

from __future__ import annotations

import math
from typing import final

from elastisim_py.features.slurm.model import ROOT, Association, Qos, Site


@final
class Quality:
    """A QOS. Jobs of a higher `rank` come first, as they can pre-empt those of a lower one."""

    def __init__(self, rules: Qos) -> None:
        self.rules = rules
        self.name: str = rules.name
        self.flags: frozenset[str] = rules.flags
        self.usage_factor: float = rules.usage_factor
        self.reserves = "NORESERVE" not in rules.flags
        self.rank = 0


@final
class Account:
    """An association. `usage` is its own and that of all below it, in billing times seconds.

    `members` are those with which it competes for its shares. Accounts with `Fairshare=parent` are
    passed over: their children are members of the account above.
    """

    def __init__(self, rules: Association, parent: Account | None) -> None:
        self.rules = rules
        self.parent = parent
        self.is_user = bool(rules.user)
        self.uses_parent = rules.shares is None and parent is not None
        self.shares: int = rules.shares or 0
        self.members: list[Account] = []
        self.usage = 0.0
        self.level = math.inf  # Fair Tree's LevelFS
        self.factor = 1.0
        above = parent
        while above is not None and above.uses_parent:
            above = above.parent
        if above is not None and (self.is_user or not self.uses_parent):
            above.members.append(self)

    def charge(self, usage: float) -> None:
        """Adds to its usage and to that of all above it."""
        account: Account | None = self
        while account is not None:
            account.usage += usage
            account = account.parent

    def lineage(self) -> list[Account]:
        """Itself and all above it."""
        return [self] if self.parent is None else [self, *self.parent.lineage()]


@final
class Accounts:
    """All associations and QOS. One that the site lacks is made up, with one share."""

    def __init__(self, site: Site) -> None:
        self._by_key: dict[tuple[str, str, str], Account] = {}
        self._users = 0
        self._rank = self._next_rank = 0
        for rules in site.associations or (
            Association(account=ROOT),
            Association(account=ROOT, user=ROOT, parent=ROOT),
        ):
            self._add(rules)
        self.root = self._by_key[ROOT, "", ""]
        self._qos = {rules.name: Quality(rules) for rules in site.qos}
        if site.configuration.preemption.type == "qos":
            _rank_by_preemption(list(self._qos.values()))

    def all(self) -> list[Account]:
        """Parents first."""
        return list(self._by_key.values())

    def qos(self, name: str) -> Quality:
        """By its name in lower case."""
        if name not in self._qos:
            self._qos[name] = Quality(Qos(name=name))
        return self._qos[name]

    def of(self, account: str, user: str, partition: str) -> Account:
        """By names in lower case. Without an account, it is the user's first."""
        user = user or "nobody"
        found = self._by_key.get((account, user, partition)) or self._by_key.get(
            (account, user, "")
        )
        if found is not None:
            return found
        if not account:
            own = [each for each in self.all() if each.rules.user == user]
            found = self._by_key["", user, ""] = own[0] if own else self.of(ROOT, user, "")
            return found
        if (account, "", "") not in self._by_key:
            self._add(Association(account=account, parent=ROOT))
        above = self._by_key[account, "", ""].rules
        return self._add(
            Association(
                account=account,
                user=user,
                parent=account,
                per_user=above.per_user,
                per_job=above.per_job,
                default_qos=above.default_qos,
            )
        )

    def _add(self, rules: Association) -> Account:
        account = Account(rules, self._by_key.get((rules.parent, "", "")))
        self._by_key[rules.account, rules.user, rules.partition] = account
        self._users += account.is_user
        return account

    def decay(self, factor: float) -> None:
        """Of all usage."""
        below = [self.root]
        for account in below:
            account.usage *= factor
            below.extend(account.members)

    def rank_by_fair_tree(self) -> None:
        """A user's factor is its rank over the number of users. Ties share a rank."""
        self._rank = self._next_rank = self._users
        self._rank_members(self.root, False)

    def _rank_members(self, parent: Account, is_tied_above: bool) -> None:
        all_shares = sum([member.shares for member in parent.members])
        for member in parent.members:
            if not (member.shares or member.uses_parent):
                member.level = 0.0
            elif member.uses_parent or not member.usage:
                member.level = math.inf
            else:
                member.level = member.shares / all_shares * (parent.usage / member.usage)
        siblings = sorted(parent.members, key=_users_first_by_level)
        for index, member in enumerate(siblings):
            is_tied = member.level == siblings[index - 1].level if index else is_tied_above
            if not member.is_user:
                self._rank_members(member, is_tied)
                continue
            if not is_tied:
                self._rank = self._next_rank
            member.factor = self._rank / self._users
            self._next_rank -= 1

    def weigh_classically(self, dampening: int, is_depth_oblivious: bool) -> None:
        """For NO_FAIR_TREE: the factor halves each time that usage grows by the shares."""
        total = self.root.usage or 1.0
        below = [(self.root, 1.0, 1.0)]  # with the normalized shares and the effective usage
        for parent, parent_shares, parent_usage in below:
            all_shares = sum([member.shares for member in parent.members]) or 1
            all_usage = sum([m.usage for m in parent.members if not m.uses_parent]) / total
            for member in parent.members:
                part, usage = member.shares / all_shares, member.usage / total
                shares = parent_shares * part
                if member.uses_parent:
                    shares, usage = parent_shares, parent_usage
                elif parent is self.root:
                    pass
                elif not is_depth_oblivious:
                    usage += (parent_usage - usage) * part
                elif shares and usage:
                    above, own = parent_usage / parent_shares, usage / all_usage / part
                    agree = math.log(above) * math.log(own) >= 0
                    power = 1.0 if agree else 1 / (1 + math.pow(5 * math.log(above), 2))
                    usage = above * math.pow(own, power) * shares
                member.factor = math.pow(2, -usage / shares / dampening) if shares else 0.0
                below.append((member, shares, usage))


def _users_first_by_level(account: Account) -> tuple[float, bool]:
    return -account.level, not account.is_user


def _rank_by_preemption(qualities: list[Quality]) -> None:
    """Slurm compares each pair of jobs. Here, a QOS without a part in it ranks by its priority."""
    for _ in qualities:
        for qos in qualities:
            lower = [o.rank for o in qualities if o.name in qos.rules.preempts and o is not qos]
            qos.rank = min(len(qualities), max([rank + 1 for rank in lower], default=0))
    victims = {name for qos in qualities for name in qos.rules.preempts}
    for qos in qualities:
        if not (qos.rules.preempts or qos.name in victims):
            qos.rank = max([o.rank for o in qualities if o.rules.priority <= qos.rules.priority])
