-- Each host's activities, the slowest first, with the warnings written during them.
SELECT a.host, a.name, count(*) AS runs, max(a.duration_ns) AS slowest_ns,
       CAST(coalesce(sum(w.warnings), 0) AS BIGINT) AS warnings
FROM activities a
LEFT JOIN (SELECT host, trace, activity_id, count(*) AS warnings
           FROM events WHERE level BETWEEN 1 AND 3
           GROUP BY host, trace, activity_id) w
  ON a.host = w.host AND a.trace = w.trace AND a.activity_id = w.activity_id
WHERE a.duration_ns IS NOT NULL
GROUP BY a.host, a.name
ORDER BY slowest_ns DESC, a.host, a.name
