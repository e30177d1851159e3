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
    local members = core.backends["members"]
    if members:get_stats().act > 0 then
      for _, server in pairs(members.servers) do
        if server:get_stats().status:find("^DOWN") then
          server:shut_sess()
        end
      end
    end
  end
end)
