-- Loaded after an Orthanc's other Lua scripts, this keeps the results of orthanc-retina out of their auto-routing.
for _, name in ipairs({ "OnStoredInstance", "OnStableSeries" }) do
  local callback = _G[name]
  if callback then
    _G[name] = function(id, tags, ...)
      if tags["Manufacturer"] ~= "orthanc-retina" then
        return callback(id, tags, ...)
      end
    end
  end
end
