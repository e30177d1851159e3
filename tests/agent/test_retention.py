import unittest

import retention

HOUR, DAY = 3600, 86400
NOON = 1_800_000_000 - 1_800_000_000 % DAY + 12 * HOUR


def every_five_minutes(days):
    return [retention.name(NOON - age, 1, "scheduled") for age in range(0, days * DAY, 300)]


class Retention(unittest.TestCase):
    def kept(self, names, *policy):
        return sorted(set(names) - set(retention.expired(names, *policy)), reverse=True)

    def test_thins_by_age(self):
        ages = [NOON - retention.taken(name) for name in self.kept(every_five_minutes(5), 2, 3, 3)]
        self.assertEqual(ages, [0, 300, HOUR + 300, 12 * HOUR + 300, DAY + 12 * HOUR + 300])

    def test_keeps_the_newest_whatever_the_policy(self):
        names = every_five_minutes(1)
        self.assertEqual(self.kept(names, 0, 0, 0), names[:1])

    def test_leaves_other_objects_alone(self):
        self.assertEqual(retention.expired(["mine.db", "sub/" + retention.name(0, 1, "scheduled"), *every_five_minutes(1)[:1]], 1, 0, 0), [])

    def test_the_data_that_a_restore_replaced_is_kept_but_never_latest(self):
        good, undo = retention.name(NOON, 1, "scheduled"), retention.name(NOON + 1, 2, retention.BEFORE_RESTORE)
        self.assertEqual(retention.regular([undo, good]), [good])
        self.assertEqual(retention.expired([undo, good], 1, 0, 0), [])
