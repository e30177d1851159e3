core.register_action("answer_connect", { "tcp-req" }, function(txn)
  repeat
    local line = txn.req:getline()
  until line == nil or line == "" or line == "\r\n"
  txn.res:send("HTTP/1.1 200 OK\r\n\r\n")
end)

-- Connections to a member that is down are cut, so that clients move, but only while another is up.
-- When none is ready, as in an election, cutting them would only fail requests that can still succeed.
core.register_task(function()
  while true do
    core.msleep(100)
    local down, up = {}, {}
    for _, server in pairs(core.backends["members"].servers) do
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
end)
