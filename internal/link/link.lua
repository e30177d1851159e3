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

-- Connections to a member that is down are cut, so that clients move, but only while another is up.
-- When none is ready, as in an election, cutting them would only fail requests that can still succeed.
local function cut(backend)
  local down, up = {}, {}
  for _, server in pairs(backend.servers) do
    local status = server:get_stats().status
    if status:find("^DOWN") then
      down[#down + 1] = server
    elseif status:find("^UP") then
      up[server:get_addr()] = true
    end
  end
  for _, server in ipairs(down) do
    -- A member is listed under several names, so one that is up may be this very one.
    for address in pairs(up) do
      if address ~= server:get_addr() then
        server:shut_sess()
        break
      end
    end
  end
end

core.register_task(function()
  while true do
    core.msleep(100)
    cut(core.backends["members"])
    cut(core.backends["events"])
  end
end)
