core.register_action("answer_connect", { "tcp-req" }, function(txn)
  local line = txn.req:getline()
  local backend = (line or ""):match("^CONNECT (%S+)") == "@events@" and "events" or "members"
  txn:set_var("txn.backend", backend)
  while line ~= nil and line ~= "" and line ~= "\r\n" do
    line = txn.req:getline()
  end
  -- During an election no member is ready. Holding the connection spares the client its backoff.
  -- A rule of HAProxy's own could not wait: it would run this action again, on the client's data.
  for _ = 1, 80 do
    if txn.f:nbsrv(backend) > 0 then
      break
    end
    core.msleep(50)
  end
  txn.res:send("HTTP/1.1 200 OK\r\n\r\n")
end)

-- Connections to a member that is down are cut, so that clients move, but only if the fault is that member's own.
-- In an election all members turn unready and then ready again, and cutting would fail requests that can still succeed.
-- Their checks are staggered, so for most of a second some look up and others down. A member is therefore cut only
-- after it has failed for a whole second in which another has passed.
local tick_ms, ticks_until_cut = 100, 10

-- behind counts, for each server, the ticks in a row in which it was failing while another member was up.
local function cut(backend, behind)
  local stats, up = {}, {}
  for name, server in pairs(backend.servers) do
    stats[name] = server:get_stats()
    -- A server that has begun to fail reads "UP 1/2". While a check runs, which a star marks, the last result may be stale.
    if stats[name].status == "UP" then
      up[server:get_addr()] = up[server:get_addr()] or not (stats[name].check_status or "*"):find("^%*")
    end
  end
  for name, server in pairs(backend.servers) do
    -- A member is listed under several names, so one that is up may be this very one.
    local another, fresh = false, false
    for address, answered in pairs(up) do
      if address ~= server:get_addr() then
        another, fresh = true, fresh or answered
      end
    end
    behind[name] = another and stats[name].status ~= "UP" and (behind[name] or 0) + 1 or 0
    if behind[name] > ticks_until_cut and fresh and stats[name].status:find("^DOWN") then
      server:shut_sess()
    end
  end
end

core.register_task(function()
  local members, events = {}, {}
  while true do
    core.msleep(tick_ms)
    cut(core.backends["members"], members)
    cut(core.backends["events"], events)
  end
end)
